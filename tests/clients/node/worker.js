// The worker for kafkajs. ../README.md has its protocol.
import { createInterface } from "node:readline";
import kafkajs from "kafkajs";

const [bootstrap, groupId, topic, , commit, ...timers] = process.argv.slice(2);
const autoCommit = commit === "auto";
const timersMs = new Map(timers.map((timer) => timer.split("=")).map(([key, value]) => [key, Number(value)]));

/** @param {...unknown} words */
function say(...words) {
  console.log(words.join(" ").replaceAll("\n", " "));
}

/** @param {string} [clientId] */
function client(clientId) {
  // By default the library logs to stdout.
  return new kafkajs.Kafka({ brokers: bootstrap.split(","), clientId, logLevel: kafkajs.logLevel.NOTHING });
}

/**
 * Starts a consumer, and gives the function that stops it.
 * @param {string} name
 * @returns {() => Promise<void>}
 */
function join(name) {
  say("joining", name);
  const consumer = client(name).consumer({
    groupId,
    sessionTimeout: timersMs.get("session.timeout.ms"),
    heartbeatInterval: timersMs.get("heartbeat.interval.ms"),
  });
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => say("owns", name, ...(payload.memberAssignment[topic] ?? [])));
  consumer.on(consumer.events.REBALANCING, () => say("owns", name));
  consumer.on(consumer.events.CRASH, ({ payload }) => say("error", name, payload.error));

  /** @type {kafkajs.EachMessageHandler} */
  async function eachMessage({ partition, message }) {
    say("record", name, partition, message.offset, message.value);
    if (!autoCommit) {
      const offset = String(BigInt(message.offset) + 1n);
      // A refusal must reach the library, which rejoins on it.
      await consumer.commitOffsets([{ topic, partition, offset }]);
      say("committed", name, partition, offset);
    }
  }

  const started = (async () => {
    await consumer.connect();
    await consumer.subscribe({ topics: [topic], fromBeginning: true });
    await consumer.run({ autoCommit, eachMessage });
  })();
  return async () => {
    await started;
    say("leaving", name);
    await consumer.disconnect();
    say("left", name);
  };
}

/**
 * @param {number} partitions
 * @param {number} first
 * @param {number} count
 */
async function produce(partitions, first, count) {
  const producer = client().producer();
  await producer.connect();
  const values = Array.from({ length: count }, (_, index) => first + index);
  await producer.send({ topic, messages: values.map((value) => ({ partition: value % partitions, value: `${value}` })) });
  await producer.disconnect();
  say("produced");
}

/** @type {Map<string, () => Promise<void>>} */
const leaves = new Map();
say("ready");
for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...words] = line.split(" ");
  const leave = leaves.get(words[0]);
  if (command === "join") {
    leaves.set(words[0], join(words[0]));
  } else if (command === "leave" && leave) {
    leaves.delete(words[0]);
    void leave();
  } else if (command === "produce") {
    await produce(Number(words[0]), Number(words[1]), Number(words[2]));
  } else {
    throw new Error(`unknown command: ${line}`);
  }
}
await Promise.all([...leaves.values()].map((leave) => leave()));
