//! Which ACLs apply to a request, and which of them wins.

use crate::support::Op::*;
use crate::support::*;

fn bits(operations: &[Op]) -> i32 {
    operations.iter().map(|&operation| 1 << operation as i32).sum()
}

/// 0 if it may not describe the topic.
fn operations(client: &Client, topic: &str) -> i32 {
    only(client.ask(&metadata(&[topic]).with_include_topic_authorized_operations(true)).topics)
        .topic_authorized_operations
        .max(0)
}

#[test]
fn allowing_implies_describing_and_denying_implies_nothing() {
    let (user, name) = (Client::admin().user(), &unique("topic"));
    let on = On::Topic(name);
    let all = [Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs];
    for (acls, expected) in [
        (vec![], 0),
        (vec![allow(Read, on)], bits(&[Read, Describe])),
        (vec![allow(Write, on), allow(Create, on)], bits(&[Write, Create, Describe])),
        (vec![allow(Delete, on), allow(AlterConfigs, on)], bits(&[Delete, Describe, AlterConfigs, DescribeConfigs])),
        (vec![allow(Alter, on), deny(Alter, on)], bits(&[Describe])),
        (vec![allow(Create, on), allow(AlterConfigs, on)], 0),
        (vec![allow(All, on)], bits(&all)),
        (vec![allow(All, on), deny(Read, on)], bits(&all[1..])),
        (vec![allow(Read, on), deny(All, on)], 0),
        (vec![allow(All, On::Group(name))], 0),
    ] {
        user.set(acls.clone());
        assert_eq!(operations(&user, name), expected, "{acls:?}");
    }
    assert_eq!(operations(&user.admin, name), bits(&all));
}

#[test]
fn a_name_is_matched_literally_by_prefix_or_by_the_wildcard() {
    let (user, stem) = (Client::admin().user(), &unique("topic"));
    let names = &[stem.clone(), format!("{stem}.a"), format!("{stem}.ab"), unique("other")];
    let shown = || names.each_ref().map(|name| operations(&user, name) != 0);
    user.set([allow(Read, On::Topic(&names[1]))]);
    assert_eq!(shown(), [false, true, false, false]);
    user.set([prefixed(allow(Read, On::Topic(&names[1])))]);
    assert_eq!(shown(), [false, true, true, false]);
    user.set([prefixed(allow(Read, On::Topic("*"))), allow(Read, On::Topic(&format!("{stem}*")))]);
    assert_eq!(shown(), [false; 4]);
    user.set([allow(Read, On::Topic("*")), deny(Describe, On::Topic(&names[1]))]);
    assert_eq!(shown(), [true, false, true, true]);
    user.set([
        allow(Read, On::Topic(&names[2])),
        prefixed(deny(All, On::Topic(stem))),
        allow(Read, On::Topic(&names[3])),
    ]);
    assert_eq!(shown(), [false, false, false, true]);
}

#[test]
fn an_acl_holds_for_its_principal_and_host() {
    let (user, name) = (Client::admin().user(), &unique("topic"));
    let (read, other) = (allow(Read, On::Topic(name)), user.admin.user());
    for (host, is_ours) in
        [("127.0.0.1", true), ("127.0.0.2", false), ("127.0.0.0/8", true), ("10.0.0.0/8", false), ("localhost", false)]
    {
        user.set([read.clone().with_host(text(host))]);
        assert_eq!((operations(&user, name) != 0, operations(&other, name)), (is_ours, 0), "{host}");
    }
    // Describe, since the test of producer ids must find no topic that everyone may write to.
    assert_eq!(user.admin.create_acls(vec![allow(Describe, On::Topic(name)).with_principal(text("User:*"))]), [NONE]);
    user.set([deny(All, On::Topic(name)).with_host(text("127.0.0.1"))]);
    assert_eq!((operations(&user, name), operations(&other, name)), (0, bits(&[Describe])));
}

#[test]
fn replies_list_the_operations_on_groups_and_the_cluster() {
    let user = Client::admin().user();
    let group = user.admin.lasting_group();
    let on_cluster = || {
        let described = user.ask(&DescribeClusterRequest::default().with_include_cluster_authorized_operations(true));
        let listed = user.call(10, &metadata(&[]).with_include_cluster_authorized_operations(true));
        assert_eq!(described.cluster_authorized_operations, listed.cluster_authorized_operations);
        described.cluster_authorized_operations
    };
    user.set([allow(Create, On::Cluster), allow(Read, On::Group(&group.id))]);
    assert_eq!(on_cluster(), 0);
    user.add([allow(Alter, On::Cluster)]);
    assert_eq!(on_cluster(), bits(&[Create, Alter, Describe]));
    let described = only(user.ask(&describe_groups(&[&group.id]).with_include_authorized_operations(true)).groups);
    assert_eq!(described.authorized_operations, bits(&[Read, Describe]));
}

#[test]
fn writing_to_any_topic_earns_a_producer_id() {
    let (user, name) = (Client::admin().user(), &unique("topic"));
    let (write, no_write) = (allow(Write, On::Topic(name)), deny(Write, On::Topic(name)));
    for (acls, is_allowed) in [
        (vec![allow(Read, On::Topic(name))], false),
        (vec![write.clone()], true),
        (vec![write.clone(), no_write.clone()], false),
        (vec![prefixed(write.clone()), no_write], true),
        (vec![prefixed(write.clone()), prefixed(deny(All, On::Topic("topic")))], false),
        (vec![write.clone(), deny(IdempotentWrite, On::Cluster)], true),
        (vec![write.with_host(text("127.0.0.2"))], false),
    ] {
        user.set(acls.clone());
        assert_eq!(user.ask(&init_producer_id()).error_code != CLUSTER_AUTHORIZATION_FAILED, is_allowed, "{acls:?}");
    }
}

#[test]
fn everyone_may_use_a_resource_without_acls_if_the_broker_says_so() {
    let user = Client::own_admin(&[("allow.everyone.if.no.acl.found", "true")]).user();
    let theirs = prefixed(allow(Read, On::Topic("theirs"))).with_principal(text("User:other"));
    assert_eq!(user.create_acls(vec![theirs]), [NONE]);
    assert_eq!([operations(&user, "free") != 0, operations(&user, "theirs-1") != 0], [true, false]);
    assert_eq!(user.ask(&init_producer_id()).error_code, NONE);
}
