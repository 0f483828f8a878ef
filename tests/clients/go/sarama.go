package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/IBM/sarama"
)

type saramaHandler struct {
	*member
	autoCommit bool
}

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error { return nil }

func (h saramaHandler) Cleanup(session sarama.ConsumerGroupSession) error {
	if errors.Is(context.Cause(session.Context()), sarama.ErrUnknownMemberId) {
		h.say("lost")
	}
	return nil
}

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	h.assigned(claim.Partition())
	defer h.revoked(claim.Partition())
	for {
		select {
		case <-session.Context().Done():
			return nil
		case message, open := <-claim.Messages():
			if !open {
				return nil
			}
			h.say("record", message.Partition, message.Offset, string(message.Value))
			session.MarkMessage(message, "")
			if !h.autoCommit {
				// Commit returns nothing: a failure shows only on the group's error channel.
				session.Commit()
				h.say("committed", message.Partition, message.Offset+1)
			}
		}
	}
}

func consumeSarama(ctx context.Context, o options, m *member) error {
	config := sarama.NewConfig()
	config.ClientID = m.name
	consumer := &config.Consumer
	consumer.Return.Errors = true
	consumer.Offsets.Initial = sarama.OffsetOldest
	consumer.Offsets.AutoCommit.Enable = o.autoCommit
	consumer.Group.Session.Timeout = cmp.Or(o.sessionTimeout, consumer.Group.Session.Timeout)
	consumer.Group.Heartbeat.Interval = cmp.Or(o.heartbeatInterval, consumer.Group.Heartbeat.Interval)
	if o.mode == "cooperative" {
		consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategyCooperativeSticky()}
	}
	group, err := sarama.NewConsumerGroup(o.bootstrap, o.group, config)
	if err != nil {
		return err
	}
	go func() {
		for err := range group.Errors() {
			m.say("error", err)
		}
	}()
	for ctx.Err() == nil {
		if err := group.Consume(ctx, []string{o.topic}, saramaHandler{m, o.autoCommit}); err != nil && ctx.Err() == nil {
			m.say("error", err)
		}
	}
	if err := group.Close(); err != nil {
		m.say("error", err)
	}
	return nil
}

func produceSarama(o options, records []record) error {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	producer, err := sarama.NewSyncProducer(o.bootstrap, config)
	if err != nil {
		return err
	}
	var batch []*sarama.ProducerMessage
	for _, r := range records {
		batch = append(batch, &sarama.ProducerMessage{Topic: o.topic, Partition: r.partition, Value: sarama.ByteEncoder(r.value)})
	}
	return errors.Join(producer.SendMessages(batch), producer.Close())
}
