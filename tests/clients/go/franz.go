package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

func franzOptions(o options, m *member) []kgo.Opt {
	opts := []kgo.Opt{
		kgo.SeedBrokers(o.bootstrap...),
		kgo.ClientID(m.name),
		kgo.ConsumerGroup(o.group),
		kgo.ConsumeTopics(o.topic),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
			m.assigned(topics[o.topic]...)
		}),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, topics map[string][]int32) {
			// This callback replaces the library's own, which commits.
			if o.autoCommit {
				if err := client.CommitUncommittedOffsets(ctx); err != nil {
					m.say("error", err)
				}
			}
			m.revoked(topics[o.topic]...)
		}),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) {
			m.say("lost")
			m.revokedAll()
		}),
	}
	switch o.mode {
	case "eager":
		opts = append(opts, kgo.Balancers(kgo.RangeBalancer()))
	case "consumer":
		opts = append(opts, kgo.ServerSideBalancer())
	}
	if !o.autoCommit {
		opts = append(opts, kgo.DisableAutoCommit())
	}
	if o.sessionTimeout != 0 {
		opts = append(opts, kgo.SessionTimeout(o.sessionTimeout))
	}
	if o.heartbeatInterval != 0 {
		opts = append(opts, kgo.HeartbeatInterval(o.heartbeatInterval))
	}
	return opts
}

func consumeFranz(ctx context.Context, o options, m *member) error {
	client, err := kgo.NewClient(franzOptions(o, m)...)
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil && ctx.Err() == nil {
			m.say("error", err)
		}
		next := map[int32]int64{}
		fetches.EachRecord(func(r *kgo.Record) {
			m.say("record", r.Partition, r.Offset, string(r.Value))
			next[r.Partition] = r.Offset + 1
		})
		if o.autoCommit || len(next) == 0 {
			continue
		}
		if err := client.CommitRecords(context.Background(), fetches.Records()...); err != nil {
			m.say("error", err)
			continue
		}
		for partition, offset := range next {
			m.say("committed", partition, offset)
		}
	}
	return nil
}

func produceFranz(o options, records []record) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(o.bootstrap...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	var batch []*kgo.Record
	for _, r := range records {
		batch = append(batch, &kgo.Record{Topic: o.topic, Partition: r.partition, Value: r.value})
	}
	return client.ProduceSync(context.Background(), batch...).FirstErr()
}
