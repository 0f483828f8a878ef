package main

import (
	"context"
	"errors"
	"reflect"
	"strings"

	"github.com/segmentio/kafka-go"
)

// A Reader tells of its assignment only in its log, as a map whose key type is private.
func followAssignment(m *member) kafka.LoggerFunc {
	return func(format string, args ...any) {
		switch {
		case strings.HasPrefix(format, "subscribed to topics and partitions"):
			var partitions []int32
			for _, key := range reflect.ValueOf(args[0]).MapKeys() {
				partitions = append(partitions, int32(key.FieldByName("partition").Int()))
			}
			m.assigned(partitions...)
		case strings.HasPrefix(format, "stopped commit for group"):
			m.revokedAll()
		}
	}
}

func consumeKafkaGo(ctx context.Context, o options, m *member) error {
	dialer := *kafka.DefaultDialer
	dialer.ClientID = m.name
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers:           o.bootstrap,
		GroupID:           o.group,
		Topic:             o.topic,
		Dialer:            &dialer,
		SessionTimeout:    o.sessionTimeout,
		HeartbeatInterval: o.heartbeatInterval,
		Logger:            followAssignment(m),
	})
	for ctx.Err() == nil {
		// The library's own way, ReadMessage, commits each record first, and drops one whose commit a rebalance refuses.
		message, err := reader.FetchMessage(ctx)
		if err == nil {
			m.say("record", message.Partition, message.Offset, string(message.Value))
			if err = reader.CommitMessages(ctx, message); err == nil && !o.autoCommit {
				m.say("committed", message.Partition, message.Offset+1)
			}
		}
		if err != nil && ctx.Err() == nil {
			m.say("error", err)
		}
	}
	return reader.Close()
}

func produceKafkaGo(o options, records []record) error {
	writer := kafka.Writer{
		Addr:         kafka.TCP(o.bootstrap...),
		Topic:        o.topic,
		RequiredAcks: kafka.RequireAll,
		Balancer:     kafka.BalancerFunc(func(message kafka.Message, _ ...int) int { return message.Partition }),
	}
	var batch []kafka.Message
	for _, r := range records {
		batch = append(batch, kafka.Message{Partition: int(r.partition), Value: r.value})
	}
	return errors.Join(writer.WriteMessages(context.Background(), batch...), writer.Close())
}
