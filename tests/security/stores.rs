//! Key stores and trust stores, as openssl and keytool make them.

use crate::fixture::*;

/// Both ends use the stores in `lines`, and show each other their certificates.
async fn assert_works(site: &Site, lines: &str) {
    let broker = site.try_broker("SSL", &format!("ssl.client.auth=required\nssl.truststore.location=@ca.crt\n{lines}"));
    let broker = broker.unwrap_or_else(|error| panic!("{error} with {lines}"));
    let address = broker.bootstrap_servers().replace("127.0.0.1", "localhost");
    site.connect(&address, "SSL", lines).await.unwrap_or_else(|error| panic!("{error:#} with {lines}"));
}

#[track_caller]
fn assert_refused(site: &Site, lines: &str, words: &str) {
    let error = site.try_broker("SSL", lines).err().unwrap();
    assert!(error.starts_with("listener SSL: ") && error.contains(words) && !error.contains("hush"), "{error}");
}

#[tokio::test]
async fn pem_in_files_and_inline() {
    let site = Site::new();
    for key in [
        "openssl ec -in broker.key",
        "openssl pkcs8 -topk8 -in broker.key -passout pass:hush",
        "openssl pkcs8 -topk8 -in broker.key -passout pass:hush -v1 PBE-SHA1-3DES",
    ] {
        site.pki.run(&format!("{key} | cat ca.crt broker.crt - >store"));
        site.pki.write("store", format!("\u{feff}{}", site.pki.read("store").replace('\n', "\r\n")));
        assert_works(&site, "ssl.keystore.location=@store\nssl.key.password=hush").await;
    }
    assert_refused(&site, "ssl.keystore.location=@store\nssl.key.password=hush-not", "ssl.key.password does not open");
    // A properties file joins continued lines with no line's end between them.
    for joint in [" ", "", "\\n"] {
        let [key, chain, trusted] =
            ["broker.key", "broker.crt", "ca.crt"].map(|name| site.pki.read(name).replace('\n', joint));
        let lines = format!(
            "ssl.keystore.key={key}\nssl.keystore.certificate.chain={chain}\nssl.truststore.certificates={trusted}"
        );
        assert_works(&site, &format!("{lines}\nssl.truststore.location=")).await;
    }
    let librdkafka = "ssl.key.location=@broker.key\nssl.certificate.location=@broker.crt\nssl.ca.location=@ca.crt";
    assert_works(&site, &format!("{librdkafka}\nssl.truststore.location=")).await;
}

#[tokio::test]
async fn keys_on_p384_and_ed25519() {
    let site = Site::new();
    for kind in ["ec -pkeyopt ec_paramgen_curve:P-384", "ed25519"] {
        site.pki.run(&format!(
            "openssl req -newkey {kind} -nodes -keyout own.key -subj /CN=own | \
             openssl x509 -req -CA ca.crt -CAkey ca.key -extfile hosts -out own.crt; cat own.key own.crt >store"
        ));
        assert_works(&site, "ssl.keystore.location=@store").await;
    }
}

#[tokio::test]
async fn pkcs12_from_openssl_with_an_rsa_key_and_an_intermediate_authority() {
    let site = Site::new();
    site.pki.write("authority", "basicConstraints=CA:TRUE");
    site.pki.issue("middle", "/CN=middle", "-extfile authority");
    site.pki.run(
        "openssl req -newkey rsa:2048 -nodes -keyout rsa.key -subj /CN=leaf | \
         openssl x509 -req -CA middle.crt -CAkey middle.key -extfile hosts -out rsa.crt",
    );
    for (options, password) in [("", "hush"), ("-legacy", "hush"), ("", "")] {
        let export = format!("openssl pkcs12 -export {options} -passout pass:{password}");
        site.pki.run(&format!(
            "{export} -in rsa.crt -inkey rsa.key -certfile middle.crt -out keys.p12; {export} -nokeys -in ca.crt -out ca.p12"
        ));
        let keys = format!("ssl.keystore.location=@keys.p12\nssl.keystore.password={password}\n");
        assert_works(&site, &format!("{keys}ssl.truststore.location=@ca.p12\nssl.truststore.password={password}"))
            .await;
    }
    assert_refused(&site, "ssl.keystore.location=@keys.p12\nssl.keystore.password=hush", "ssl.keystore.password");
}

#[tokio::test]
async fn a_key_in_a_trust_store_does_not_vouch_for_its_issuer() {
    let site = Site::new();
    site.pki.run("openssl pkcs12 -export -passout pass:hush -in broker.pem -certfile ca.crt -out keys.p12");
    let broker =
        site.broker("SSL", "ssl.client.auth=required\nssl.truststore.location=@keys.p12\nssl.truststore.password=hush");
    for (name, is_trusted) in [("broker", true), ("alice", false)] {
        let lines = format!("ssl.keystore.location=@{name}.pem");
        assert_eq!(site.connect(broker.bootstrap_servers(), "SSL", &lines).await.is_ok(), is_trusted, "{name}");
    }
}

#[test]
fn a_store_that_cannot_be_used_stops_the_start_and_says_why() {
    let site = Site::new();
    site.pki.run(
        "cat alice.key broker.crt >mixed; openssl ec -in broker.key -aes128 -passout pass:x >old; echo hush >junk",
    );
    for (lines, words) in [
        ("", "TLS needs ssl.keystore.location"),
        ("ssl.keystore.location=@missing", "No such file"),
        ("ssl.keystore.location=@junk", "it is not PEM, PKCS#12 or JKS"),
        ("ssl.keystore.location=@broker.crt", "no private key"),
        ("ssl.keystore.location=@mixed", "no certificate for its private key"),
        ("ssl.keystore.location=@old", "openssl pkcs8 -topk8"),
        ("ssl.keystore.location=-----BEGIN PRIVATE KEY----- hush", "not a file's path"),
        ("ssl.keystore.key=-----BEGIN PRIVATE KEY----- hush! -----END PRIVATE KEY-----", "damaged"),
        ("ssl.keystore.location=@broker.pem\nssl.client.auth=required", "needs ssl.truststore.location"),
        ("ssl.keystore.location=@broker.pem\nssl.client.auth=true", "required, requested or none"),
        ("ssl.keystore.location=@broker.pem\nssl.enabled.protocols=TLSv1.1", "TLSv1.2"),
        ("ssl.keystore.location=@broker.pem\nssl.cipher.suites=RC4", "TLS_AES_128_GCM_SHA256"),
    ] {
        assert_refused(&site, lines, words);
    }
}

#[tokio::test]
#[ignore = "needs keytool"]
async fn keytool_with_the_steps_of_kafkas_manual() {
    let site = Site::new();
    for (kind, key_password) in [("JKS", "hush-key"), ("PKCS12", "hush-store")] {
        let keytool = format!("keytool -J-XX:TieredStopAtLevel=1 -noprompt -storetype {kind} -storepass hush-store");
        let own = format!("{keytool} -keystore {kind}.jks -keypass {key_password} -alias own");
        site.pki.run(&format!(
            "{own} -genkeypair -keyalg RSA -dname CN=localhost; cp {kind}.jks self-signed.jks; \
             {own} -certreq | openssl x509 -req -CA ca.crt -CAkey ca.key -out signed.crt; \
             {keytool} -keystore {kind}.jks -importcert -alias ca -file ca.crt; {own} -importcert -file signed.crt; \
             {keytool} -keystore {kind}-trust.jks -importcert -alias ca -file ca.crt"
        ));
        let passwords = format!(
            "ssl.keystore.password=hush-store\nssl.key.password={key_password}\nssl.truststore.password=hush-store\n"
        );
        let signed =
            format!("{passwords}ssl.keystore.location=@{kind}.jks\nssl.truststore.location=@{kind}-trust.jks\n");
        assert_works(&site, &signed).await;
        assert_works(
            &site,
            &format!("{passwords}ssl.keystore.location=@self-signed.jks\nssl.truststore.location=@self-signed.jks"),
        )
        .await;
        assert_refused(&site, &format!("{signed}ssl.keystore.password=hush-not"), "ssl.keystore.password");
        if kind == "JKS" {
            assert_works(&site, &format!("{signed}ssl.truststore.password=")).await;
            assert_refused(&site, &format!("{signed}ssl.key.password=hush-not"), "ssl.key.password");
        }
    }
}
