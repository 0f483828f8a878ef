//! Creating, describing and deleting ACLs.

use delete_acls_request::DeleteAclsFilter;

use crate::support::Op::*;
use crate::support::*;

#[test]
fn every_version_creates_describes_and_deletes() {
    let user = Client::admin().user();
    let acl =
        prefixed(deny(Write, On::Transaction("id"))).with_principal(text(user.principal())).with_host(text("::1"));
    for version in versions::<CreateAclsRequest>() {
        // Twice is once.
        let created = user.admin.call(version, &CreateAclsRequest::default().with_creations(vec![acl.clone(); 2]));
        assert_eq!(error_codes(&created), [NONE; 2]);
        until(1, || user.admin.count_acls(&user.own_acls()));
        let resource = only(user.admin.call(version, &describe_acls(&user.own_acls())).resources);
        assert_eq!(
            (resource.resource_type, resource.resource_name.as_str(), resource.pattern_type),
            (5, "id", PREFIXED)
        );
        let entry = only(resource.acls);
        assert_eq!((entry.principal, entry.host), (acl.principal.clone(), acl.host.clone()));
        assert_eq!((entry.operation, entry.permission_type), (acl.operation, acl.permission_type));

        // Each filter lists all that it selects.
        let deleted = user.admin.call(version, &DeleteAclsRequest::default().with_filters(vec![user.own_acls(); 2]));
        assert_eq!(error_codes(&deleted), [NONE; 4]);
        let listed = only(deleted.filter_results[1].matching_acls.clone());
        assert_eq!(
            (listed.resource_name.as_str(), listed.host.as_str(), listed.operation),
            ("id", "::1", acl.operation)
        );
        until(0, || user.admin.count_acls(&user.own_acls()));
    }
}

#[test]
fn filters_select_by_every_field() {
    let user = Client::admin().user();
    let acls = [
        allow(Read, On::Topic("ab")),
        allow(All, On::Topic("ab")).with_host(text("10.0.0.1")),
        prefixed(allow(Read, On::Topic("ab"))),
        prefixed(deny(Read, On::Topic("a"))),
        allow(Describe, On::Topic("*")),
        allow(Read, On::Group("ab")),
        allow(Read, On::Topic("abc")),
    ];
    let (own, named) = (|| user.own_acls(), |name| user.own_acls().with_resource_name_filter(Some(text(name))));
    let cases: [(DeleteAclsFilter, usize); 13] = [
        (own(), 7),
        (own().with_resource_type_filter(3), 1),
        (named("ab"), 4),
        (named("ab").with_resource_type_filter(2), 3),
        (named("ab").with_pattern_type_filter(LITERAL), 3),
        (named("ab").with_pattern_type_filter(MATCH), 6),
        (named("abd").with_pattern_type_filter(MATCH).with_resource_type_filter(2), 3),
        (named("*"), 1),
        (own().with_pattern_type_filter(MATCH), 7),
        (own().with_pattern_type_filter(PREFIXED), 2),
        (own().with_host_filter(Some(text("*"))), 6),
        (own().with_operation(Describe as i8), 1),
        (own().with_permission_type(2), 1),
    ];
    for (filter, count) in cases {
        user.set(acls.clone());
        assert_eq!(user.admin.count_acls(&filter), count, "{filter:?}");
        let deleted = user.admin.ask(&DeleteAclsRequest::default().with_filters(vec![filter.clone()]));
        assert_eq!(only(deleted.filter_results).matching_acls.len(), count, "{filter:?}");
        until(acls.len() - count, || user.admin.count_acls(&own()));
    }
}

#[test]
fn an_invalid_acl_is_refused_and_the_others_are_created() {
    let user = Client::admin().user();
    let good = allow(Read, On::Topic("a")).with_principal(text(user.principal()));
    let acls = vec![
        good.clone().with_resource_name(text("")),
        good.clone().with_resource_type(4),
        good.clone().with_principal(text("alice")),
        good.clone().with_host(text("")),
        good.clone().with_host(text("10.0.0.0/33")),
        good,
    ];
    assert_eq!(user.admin.create_acls(acls), [[INVALID_REQUEST; 5].as_slice(), &[NONE]].concat());
    until(1, || user.admin.count_acls(&user.own_acls()));
}

#[test]
fn without_an_authorizer_there_are_no_acls_to_change() {
    let client = Client::start();
    assert_eq!(
        client.create_acls(vec![allow(Read, On::Topic("a")).with_principal(text("User:a"))]),
        [SECURITY_DISABLED]
    );
    assert_eq!(
        error_codes(&client.ask(&DeleteAclsRequest::default().with_filters(vec![any_acl()]))),
        [SECURITY_DISABLED]
    );
}

#[test]
fn a_request_changes_ten_thousand_acls_at_most() {
    let admin = Client::own_admin(&[]);
    let acl = |number| allow(Read, On::Topic(&format!("t{number}"))).with_principal(text("User:a"));
    assert_eq!(admin.create_acls((0..10_001).map(acl).collect()), [POLICY_VIOLATION; 10_001]);
    assert_eq!(admin.create_acls((0..10_000).map(acl).collect()), [NONE; 10_000]);
    assert_eq!(admin.create_acls(vec![acl(10_000), acl(0).with_host(text("h".repeat(4096)))]), [NONE, INVALID_REQUEST]);
    assert_eq!(error_codes(&admin.ask(&DeleteAclsRequest::default().with_filters(vec![any_acl()]))), [INVALID_REQUEST]);
    assert_eq!(admin.count_acls(&any_acl()), 10_001);
}

#[test]
fn there_are_no_quotas_and_features_stay_as_they_are() {
    let client = Client::start();
    let users = describe_client_quotas_request::ComponentData::default().with_entity_type(text("user"));
    let quotas = |components| client.ask(&DescribeClientQuotasRequest::default().with_components(components));
    assert_eq!(quotas(vec![users.clone().with_match_type(2).with_match(None)]).entries, Some(Vec::new()));
    assert_eq!(quotas(vec![users.with_match(None)]).error_code, INVALID_REQUEST);
    let update = |level| {
        let feature = update_features_request::FeatureUpdateKey::default().with_feature(text("group.version"));
        let request =
            UpdateFeaturesRequest::default().with_feature_updates(vec![feature.with_max_version_level(level)]);
        client.ask(&request).error_code
    };
    assert_eq!([update(1), update(2)], [NONE, INVALID_UPDATE_VERSION]);
}
