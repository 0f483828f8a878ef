//! What one broker asks of another. Alone, or asking itself, a broker takes the same path.

use std::sync::Arc;

use kohort_cluster::Unreachable;
use kohort_log::encode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::broker::Broker;
use crate::{inspect, metadata};

/// Nodes of two releases may meet in a rolling upgrade: add variants at the end.
#[derive(Serialize, Deserialize)]
pub enum Call {
    Metadata(metadata::Call),
    Inspect(inspect::Question),
    Control(crate::control::Cause),
    Transactions(crate::transactions::Call),
}

impl Broker {
    /// `Answer` is what that kind of call is answered with.
    pub async fn call<Answer: DeserializeOwned>(&self, node: i32, call: &Call) -> Result<Answer, Unreachable> {
        postcard::from_bytes(&self.shards.call(node, encode(call).into()).await?).map_err(|_| Unreachable)
    }

    pub async fn answer_calls(self: Arc<Self>) {
        let Some(mut calls) = self.shards.take_calls() else { return };
        while let Some((request, mut reply)) = calls.recv().await {
            let (broker, Ok(call)) = (self.clone(), postcard::from_bytes(&request)) else { continue };
            tokio::spawn(async move {
                tokio::select! {
                    answer = broker.answer(call) => drop(reply.send(answer.into())),
                    () = reply.closed() => {}
                }
            });
        }
    }

    async fn answer(self: Arc<Self>, call: Call) -> Vec<u8> {
        match call {
            Call::Inspect(question) => self.answer_inspection(question).await,
            Call::Transactions(call) => self.answer_transactions(call).await,
            Call::Metadata(call) => encode(&self.answer_metadata(call).await),
            Call::Control(cause) => encode(&self.answer_control(cause).await),
        }
    }
}
