package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Never returns. ../README.md says what a copier does.
func runCopier(args []string) {
	for {
		log.Print(copyUntilError(args[0], args[1], args[2], args[3]))
		time.Sleep(100 * time.Millisecond)
	}
}

func copyUntilError(bootstrap, input, output, id string) error {
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(strings.Split(bootstrap, ",")...),
		kgo.TransactionalID(id),
		kgo.ConsumerGroup(output),
		kgo.ConsumeTopics(input),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.SessionTimeout(3*time.Second),
		kgo.HeartbeatInterval(300*time.Millisecond),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	)
	check(err)
	defer session.Close()
	ctx := context.Background()
	// Aborts what a predecessor left open, whose offsets would otherwise hold up the group.
	if _, _, err := session.Client().ProducerID(ctx); err != nil {
		return err
	}
	for {
		fetches := session.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		if err := session.Begin(); err != nil {
			return err
		}
		var copies []*kgo.Record
		for _, r := range fetches.Records() {
			copies = append(copies, &kgo.Record{Topic: output, Partition: r.Partition, Value: append([]byte("copy of "), r.Value...)})
		}
		if err := session.ProduceSync(ctx, copies...).FirstErr(); err != nil {
			return err
		}
		fmt.Println("written")
		time.Sleep(20 * time.Millisecond)
		if _, err := session.End(ctx, kgo.TryCommit); err != nil {
			return err
		}
	}
}
