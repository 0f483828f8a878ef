// The API's JSON, as crates/views defines and explains it. Only the type checker reads this file.

export type Health = "healthy" | "warning" | "critical";
export type Protocol = "classic" | "consumer" | "self-assigned";
export type Identity = { member_id: string; instance_id: string | null; client_id: string; host: string };
export type TopicPartitions = { topic: string; partitions: number[] };

type Standing = {
  id: string;
  protocol: Protocol;
  state: string;
  health: Health;
  coverage: number | null;
  lag: number | null;
  lag_seconds: number | null;
  uncommitted_records: number;
};
export type GroupSummary = Standing & { members: number; topics: string[]; findings: string[] };
export type GroupList = Record<Health, number> & { groups: GroupSummary[]; total: number; is_partial: boolean };
export type Group = Standing & {
  protocol_type: string;
  generation: number;
  assignor: string | null;
  coordinator: number;
  members: Member[];
  partitions: GroupPartition[];
  findings: Finding[];
  lag_samples: LagSample[];
  seen_at_ms: number;
};
export type Member = Identity & {
  is_leader: boolean;
  subscription: string[] | null;
  pattern: string | null;
  assignment: TopicPartitions[] | null;
  session_timeout_ms: number | null;
  rebalance_timeout_ms: number | null;
};
export type GroupPartition = {
  topic: string;
  partition: number;
  owners: string[];
  committed_offset: number | null;
  committed_at_ms: number | null;
  expires_at_ms: number | null;
  start_offset: number | null;
  end_offset: number | null;
  lag: number | null;
  lag_seconds: number | null;
  waits_for: { producer_id: number; transactional_id: string | null; first_offset: number } | null;
};
export type LagSample = { at_ms: number; lag: number; lag_seconds: number };
export type Finding = {
  kind: string;
  severity: Health;
  summary: string;
  evidence: string[];
  advice: string;
  members: string[];
  partitions: TopicPartitions[];
};

export type History = { group: string; events: GroupEvent[] };
export type Trigger = {
  at_ms: number;
  cause: string;
  is_inferred: boolean;
  member: Identity | null;
  reason: string | null;
  detail: string | null;
};
export type Rebalance = Trigger & {
  kind: "rebalance";
  further_causes: Trigger[];
  rounds: number;
  joined_count: number;
  left_count: number;
  protocol: Protocol;
  generation: number;
  duration_ms: number | null;
  phases: { name: string; duration_ms: number; held_up_by: Identity | null }[];
  members: number;
  joined: Identity[];
  left: Identity[];
  moved: number;
  moves: (TopicPartitions & { from: string | null; to: string | null })[];
};
export type OffsetChange = { topic: string; partition: number; from: number | null; to: number };
export type OtherEvent = { at_ms: number } & (
  | {
      kind: "eviction";
      member: Identity;
      cause: string;
      is_inferred: boolean;
      timeout: string | null;
      timeout_ms: number | null;
    }
  | { kind: "member-replaced"; member: Identity; replaced: Identity }
  | { kind: "member-fenced"; member: Identity; holder: Identity; count: number }
  | { kind: "commit-refused"; member: Identity; error: string; count: number }
  | { kind: "join-refused"; by: Identity; error: string; detail: string; count: number }
  | { kind: "protocol-changed"; protocol: Protocol }
  | { kind: "offsets-reset"; by: Identity; count: number; offsets: OffsetChange[] }
  | { kind: "offsets-expired"; count: number; partitions: TopicPartitions[]; retention_ms: number }
  | { kind: "offsets-deleted"; by: Identity | null; count: number; partitions: TopicPartitions[] }
  | { kind: "group-deleted"; by: Identity | null }
);
export type GroupEvent = Rebalance | OtherEvent;

export type TopicSummary = {
  name: string;
  is_internal: boolean;
  partitions: number;
  records: number;
  size_bytes: number;
};
export type TopicList = { topics: TopicSummary[]; total: number };
export type Topic = { name: string; is_internal: boolean; configs: Record<string, string>; partitions: Partition[] };
export type Partition = {
  partition: number;
  leader: number | null;
  replicas: number[];
  in_sync: number[];
  start_offset: number | null;
  end_offset: number | null;
  size_bytes: number | null;
};
export type Payload = { text: string; size_bytes: number; is_cut: boolean };
export type TopicRecord = {
  partition: number;
  offset: number;
  at_ms: number;
  key: Payload | null;
  value: Payload | null;
  headers: { key: string; value: Payload | null }[];
};
export type RecordList = { records: TopicRecord[] };

export type Cluster = { cluster_id: string; version: string; controller: number | null; nodes: ClusterNode[] };
export type ClusterNode = {
  id: number;
  state: string;
  is_broker: boolean;
  is_controller: boolean;
  rack: string | null;
  listeners: string[];
  shards_led: number;
  shards_held: number;
  shards_behind: number;
  groups: number | null;
  free_disk_bytes: number | null;
};
