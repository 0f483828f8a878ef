//! ApiVersions: the advertised ranges and features, and the handshake's own errors.

use kohort_client::{decode_frame, encode_frame};

use crate::support::*;

fn api_versions() -> ApiVersionsRequest {
    ApiVersionsRequest::default().with_client_software_name(text("test")).with_client_software_version(text("1.0-a"))
}

fn range(reply: &ApiVersionsResponse, api: ApiKey) -> Option<(i16, i16)> {
    let found = reply.api_keys.iter().find(|found| found.api_key == api as i16)?;
    Some((found.min_version, found.max_version))
}

#[test]
fn every_version_advertises_the_ranges_of_kafka_4_4() {
    use ApiKey::*;
    #[rustfmt::skip]
    let ranges = [
        (Produce, 0, 13), (Fetch, 4, 18), (ListOffsets, 1, 11), (Metadata, 0, 13), (OffsetCommit, 2, 10),
        (OffsetFetch, 1, 10), (FindCoordinator, 0, 6), (JoinGroup, 0, 9), (Heartbeat, 0, 4), (LeaveGroup, 0, 5),
        (SyncGroup, 0, 5), (DescribeGroups, 0, 6), (ListGroups, 0, 5), (DeleteGroups, 0, 3), (OffsetDelete, 0, 0),
        (ApiVersions, 0, 5), (CreateTopics, 2, 7), (DeleteTopics, 1, 6), (CreatePartitions, 0, 3),
        (DeleteRecords, 0, 2), (OffsetForLeaderEpoch, 2, 4), (InitProducerId, 0, 5), (DescribeConfigs, 1, 4),
        (AlterConfigs, 0, 2), (IncrementalAlterConfigs, 0, 1), (DescribeCluster, 0, 2),
        (DescribeTopicPartitions, 0, 0), (DescribeLogDirs, 1, 5), (DescribeAcls, 1, 3),
        (AddPartitionsToTxn, 0, 5), (AddOffsetsToTxn, 0, 4), (EndTxn, 0, 5), (TxnOffsetCommit, 0, 6),
        (WriteTxnMarkers, 1, 2), (DescribeProducers, 0, 0), (DescribeTransactions, 0, 0), (ListTransactions, 0, 2),
        (CreateAcls, 1, 3), (DeleteAcls, 1, 3), (DescribeClientQuotas, 0, 1), (UpdateFeatures, 0, 2),
        (SaslHandshake, 0, 1), (SaslAuthenticate, 0, 2), (DescribeUserScramCredentials, 0, 0),
        (AlterUserScramCredentials, 0, 0),
    ];
    let client = Client::start();
    for version in versions::<ApiVersionsRequest>() {
        let reply = client.call(version, &api_versions());
        assert_eq!(reply.error_code, NONE);
        for (api, min, max) in ranges {
            assert_eq!(range(&reply, api), Some((min, max)), "{api:?} at v{version}");
        }
    }
}

#[test]
fn a_version_from_the_future_gets_a_v0_reply_and_may_try_again() {
    let client = Client::start();
    let mut frame = encode_frame(4, 7, None, &api_versions()).unwrap().to_vec();
    frame[6..8].copy_from_slice(&99i16.to_be_bytes());
    client.send_bytes(&frame);
    let (correlation_id, reply) = decode_frame::<ApiVersionsRequest>(0, client.receive_frame().unwrap()).unwrap();
    assert_eq!((correlation_id, reply.error_code), (7, UNSUPPORTED_VERSION));
    assert_eq!(range(&reply, ApiKey::ApiVersions), Some((0, 5)));
    assert_eq!(client.ask(&api_versions()).error_code, NONE);
}

#[test]
fn metadata_version_is_a_supported_and_finalized_feature() {
    let client = Client::start();
    for version in 3..=5 {
        let reply = client.call(version, &api_versions());
        let supported = reply.supported_features.iter().find(|feature| &feature.name == "metadata.version").unwrap();
        let finalized = reply.finalized_features.iter().find(|feature| &feature.name == "metadata.version").unwrap();
        assert_eq!((supported.max_version, finalized.min_version_level, finalized.max_version_level), (33, 33, 33));
        assert!(reply.finalized_features_epoch >= 0);
        // Clients that stop at v3 fail on a minimum of 0.
        assert!(version > 3 || reply.supported_features.iter().all(|feature| feature.min_version > 0));
    }
}

#[test]
fn the_software_name_and_version_must_be_plain_words() {
    let client = Client::start();
    for bad in ["", "two words", "-dash", "dot."] {
        let name = api_versions().with_client_software_name(text(bad));
        for request in [name, api_versions().with_client_software_version(text(bad))] {
            assert_eq!(client.call(3, &request).error_code, INVALID_REQUEST, "{bad:?}");
        }
    }
}

#[test]
fn a_client_that_meant_another_broker_is_told_to_bootstrap_again() {
    let client = Client::start();
    let (cluster, node) = (client.ask(&metadata(&[])).cluster_id, client.node_id().0);
    for (cluster_id, node_id, error) in [
        (cluster.clone(), node, NONE),
        (cluster.clone(), node + 1, REBOOTSTRAP_REQUIRED),
        (Some(text("other")), node, REBOOTSTRAP_REQUIRED),
        (cluster, -1, INVALID_REQUEST),
        (None, node, INVALID_REQUEST),
    ] {
        let request = api_versions().with_cluster_id(cluster_id).with_node_id(node_id);
        assert_eq!(client.another().call(5, &request).error_code, error, "{request:?}");
    }
}
