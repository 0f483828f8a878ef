// The console of a broker that wants a password.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { open, shows } from "./support/browser.js";
import { serve } from "./support/kohort.js";

const NEW_KEYSTORE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=localhost";

test("the browser's own login opens every page", async (t) => {
  const dir = mkdtempSync(join(tmpdir(), "kohort-login-test-"));
  t.after(() => rmSync(dir, { recursive: true }));
  const keystore = join(dir, "keystore.pem");
  writeFileSync(keystore, execFileSync("openssl", NEW_KEYSTORE.split(" "), { stdio: "pipe" }));
  const users = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="secret";';
  const settings = [
    "listeners=SASL_SSL://127.0.0.1:0",
    "sasl.enabled.mechanisms=PLAIN",
    `listener.name.sasl_ssl.plain.sasl.jaas.config=${users}`,
    "ssl.keystore.type=PEM",
    `ssl.keystore.location=${keystore}`,
  ];
  const { url } = await serve(["orders:1"], settings);

  const httpCredentials = { username: "alice", password: "secret" };
  const page = await open(t, `${url}/#/topics`, { httpCredentials, ignoreHTTPSErrors: true });
  await page.getByRole("link", { name: "orders" }).click();
  await page.getByText("No records").waitFor();
  await page.getByRole("link", { name: "Nodes" }).click();
  await shows(page.locator("tbody tr"), "SASL_SSL://");
});
