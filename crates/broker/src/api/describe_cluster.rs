use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{DescribeClusterRequest, DescribeClusterResponse};

use crate::access::{CLUSTER, Resource};
use crate::dispatch::layout::Address;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

pub async fn handle(call: Call<'_>, request: DescribeClusterRequest) -> Response<DescribeClusterResponse> {
    let (broker, response) = (call.broker, DescribeClusterResponse::default());
    if request.endpoint_type != BROKERS {
        let error = match request.endpoint_type {
            CONTROLLERS => ResponseError::MismatchedEndpointType,
            _ => ResponseError::UnsupportedEndpointType,
        };
        return Response(
            response.with_error_code(error.code()).with_error_message(Some("This is a broker's endpoint.".into())),
        );
    }
    let layout = call.layout();
    let brokers = layout.brokers().filter(|broker| broker.is_serving || request.include_fenced_brokers).map(|broker| {
        let Address { id, host, port, rack, is_serving } = broker;
        DescribeClusterBroker::default()
            .with_broker_id(id)
            .with_host(host)
            .with_port(port)
            .with_rack(rack)
            .with_is_fenced(!is_serving)
    });
    Response(
        response
            .with_cluster_id(broker.cluster_id.clone())
            .with_controller_id(layout.controller())
            .with_brokers(brokers.collect())
            .with_cluster_authorized_operations(call.access().listed(
                request.include_cluster_authorized_operations,
                Resource::Cluster,
                CLUSTER,
            )),
    )
}

impl Request for DescribeClusterRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(DescribeClusterResponse::default().with_error_code(error.code).with_error_message(error.message))
    }
}
