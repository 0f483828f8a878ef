// Tries credentials with franz-go. ../../README.md has its protocol.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func options(authority *x509.CertPool, address, way, secret string) []kgo.Opt {
	config := &tls.Config{RootCAs: authority}
	opts := []kgo.Opt{kgo.SeedBrokers(address), kgo.DialTLSConfig(config)}
	switch {
	case way == "PLAIN":
		return append(opts, kgo.SASL(plain.Auth{User: "alice", Pass: secret}.AsMechanism()))
	case way == "SCRAM-SHA-256":
		return append(opts, kgo.SASL(scram.Auth{User: "alice", Pass: secret}.AsSha256Mechanism()))
	case way == "SCRAM-SHA-512":
		return append(opts, kgo.SASL(scram.Auth{User: "alice", Pass: secret}.AsSha512Mechanism()))
	case way == "OAUTHBEARER":
		return append(opts, kgo.SASL(oauth.Auth{Token: secret}.AsMechanism()))
	case secret != "":
		config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(secret, secret))}
	}
	return opts
}

func roundTrip(opts []kgo.Opt, pause time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	name := rand.Text()
	producer := must(kgo.NewClient(append(opts, kgo.DefaultProduceTopic(name), kgo.AllowAutoTopicCreation())...))
	defer producer.Close()
	if err := producer.Ping(ctx); err != nil {
		return err
	}
	for _, wait := range []time.Duration{0, pause} {
		time.Sleep(wait)
		if err := producer.ProduceSync(ctx, kgo.StringRecord("value")).FirstErr(); err != nil {
			return err
		}
	}
	consumer := must(kgo.NewClient(append(opts, kgo.ConsumerGroup(name), kgo.ConsumeTopics(name))...))
	defer consumer.Close()
	return consumer.PollFetches(ctx).Err()
}

func isDenial(err error) bool {
	var alert *net.OpError
	// The library itself ends an OAUTHBEARER exchange when the broker objects to the token.
	return errors.Is(err, kerr.SaslAuthenticationFailed) || strings.Contains(err.Error(), "unexpected data in oauth response") ||
		errors.As(err, &alert) && alert.Op == "remote error"
}

func main() {
	authority := x509.NewCertPool()
	authority.AppendCertsFromPEM(must(os.ReadFile(os.Args[1])))
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		words := strings.SplitN(input.Text(), " ", 4)
		switch err := roundTrip(options(authority, words[0], words[2], words[3]), must(time.ParseDuration(words[1]+"ms"))); {
		case err == nil:
			fmt.Println("ok")
		case isDenial(err):
			fmt.Println("denied", err)
		default:
			fmt.Println("failed", err)
		}
	}
}
