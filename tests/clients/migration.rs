//! A rolling upgrade from the classic protocol to KIP-848, and its rollback, while records flow.

use kohort_tests::TestBroker;
use kohort_workers::{Client, Commit, Mode};

use crate::case::{Case, run_cases};
use crate::flow::Flow;

async fn there_and_back(case: Case) {
    let mut flow = Flow::start(case).await;
    let classic = flow.worker;
    flow.group.switch_to(Mode::Consumer);
    let consumer = flow.group.start_worker().await.unwrap();
    flow.join(classic, "m0").await;
    flow.join(classic, "m1").await;

    let steps = [(consumer, "consumer"), (consumer, "consumer"), (classic, "consumer"), (classic, "classic")];
    for (step, (worker, group_type)) in steps.into_iter().enumerate() {
        flow.group.leave(&format!("m{step}")).await.unwrap();
        flow.settle().await;
        flow.join(worker, &format!("m{}", step + 2)).await;
        assert_eq!(flow.case.listing().await.0, group_type);
    }
    flow.group.stop().await.unwrap();
}

#[test]
#[ignore = "run by tests/clients/run"]
fn no_record_is_lost_and_no_member_evicted() {
    let clients = [Client::JAVA, Client::CONFLUENT_KAFKA, Client::FRANZ_GO];
    let kinds = clients.map(|client| [(client, Mode::Eager), (client, Mode::Cooperative)]);
    run_cases(&TestBroker::start(), kinds.as_flattened(), &[Commit::Auto], there_and_back);
}
