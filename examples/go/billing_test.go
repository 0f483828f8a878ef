// A rebalance and a failed commit, with franz-go. Run it with `kohort exec --control --topic orders:6 -- go test`.
package billing

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func control(t *testing.T, operation, body string) {
	t.Helper()
	url := os.Getenv("KOHORT_URL") + "/api/v1/control/" + operation
	response, err := http.Post(url, "application/json", strings.NewReader(body))
	must(t, err)
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", operation, answer)
	}
}

func join(t *testing.T, name string) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(os.Getenv("KOHORT_BOOTSTRAP"), ",")...),
		kgo.ClientID(name), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestAnExpiredMemberJoinsAgain(t *testing.T) {
	control(t, "reset", `{}`)
	join(t, "ann")
	bob := join(t, "bob")
	control(t, "wait", `{"group": "billing", "members": 2}`)
	before, _ := bob.GroupMetadata()

	control(t, "expire-member", `{"group": "billing", "member": "bob"}`)
	control(t, "wait", `{"group": "billing", "members": 2}`)
	if after, _ := bob.GroupMetadata(); after == before {
		t.Fatalf("bob is still member %s", before)
	}
}

func TestAFailedCommitCanBeRepeated(t *testing.T) {
	control(t, "reset", `{}`)
	client := join(t, "ann")
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("2 apples")}).FirstErr())
	orders := client.PollFetches(t.Context()).Records()

	control(t, "inject", `{"api": "OffsetCommit", "group": "billing", "error": "REBALANCE_IN_PROGRESS"}`)
	if err := client.CommitRecords(t.Context(), orders...); !errors.Is(err, kerr.RebalanceInProgress) {
		t.Fatalf("the commit gave %v", err)
	}

	must(t, client.CommitRecords(t.Context(), orders...))
	control(t, "wait", `{"group": "billing", "caught_up": true}`)
}
