//! A connection that knows which versions its broker serves.

use anyhow::Result;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest};
use kafka_protocol::protocol::VersionRange;

use crate::errors::{Unsupported, check};
use crate::{Connection, text};

pub(crate) struct Link {
    pub connection: Connection,
    pub versions: Vec<ApiVersion>,
}

impl Link {
    pub async fn negotiate(mut connection: Connection) -> Result<Self> {
        let request = ApiVersionsRequest::default()
            .with_client_software_name(text("kohort"))
            .with_client_software_version(text(env!("CARGO_PKG_VERSION")));
        // Kafka has served this version since 2.4.
        let reply = connection.call(3, &request).await?;
        check(reply.error_code)?;
        Ok(Self { connection, versions: reply.api_keys })
    }

    /// The newest version of an API that both sides know. This side can write `known`.
    pub fn version(&self, key: i16, known: VersionRange) -> Result<i16> {
        let key = ApiKey::try_from(key).expect("every request has a key");
        // Past these, topics go by id, or the message has another shape.
        let newest = match key {
            ApiKey::Produce => 11,
            ApiKey::Fetch => 12,
            ApiKey::OffsetCommit => 9,
            ApiKey::OffsetFetch => 7,
            ApiKey::FindCoordinator => 3,
            ApiKey::DeleteTopics | ApiKey::DescribeGroups => 5,
            _ => known.max,
        };
        let served = self.versions.iter().find(|served| served.api_key == key as i16);
        let shared = served.filter(|served| served.min_version <= newest && served.max_version >= known.min);
        Ok(shared.ok_or_else(|| Unsupported(format!("{key:?}")))?.max_version.min(newest))
    }
}
