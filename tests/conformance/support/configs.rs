//! Reading and changing the configs of one resource.

use describe_configs_request::DescribeConfigsResource;
use describe_configs_response::DescribeConfigsResourceResult;
use incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};

use super::*;

pub const TOPIC: i8 = 2;
pub const BROKER: i8 = 4;
pub const GROUP: i8 = 32;

pub const FROM_TOPIC: i8 = 1;
pub const FROM_FILE: i8 = 4;
pub const FROM_DEFAULT: i8 = 5;
pub const FROM_GROUP: i8 = 8;

pub const SET: i8 = 0;
pub const DELETE: i8 = 1;
pub const APPEND: i8 = 2;
pub const SUBTRACT: i8 = 3;

pub fn describe_configs(kind: i8, name: &str, keys: &[&str]) -> DescribeConfigsRequest {
    let resource = DescribeConfigsResource::default()
        .with_resource_type(kind)
        .with_resource_name(text(name))
        .with_configuration_keys(Some(keys.iter().copied().map(text).collect()));
    DescribeConfigsRequest::default().with_resources(vec![resource])
}

/// Each change is an operation, a key and a value.
pub fn change_configs(kind: i8, name: &str, changes: &[(i8, &str, &str)]) -> IncrementalAlterConfigsRequest {
    let change = |&(operation, key, value)| {
        AlterableConfig::default().with_config_operation(operation).with_name(text(key)).with_value(Some(text(value)))
    };
    let resource = AlterConfigsResource::default()
        .with_resource_type(kind)
        .with_resource_name(text(name))
        .with_configs(changes.iter().map(change).collect());
    IncrementalAlterConfigsRequest::default().with_resources(vec![resource])
}

impl Client {
    pub fn config(&self, kind: i8, name: &str, key: &str) -> DescribeConfigsResourceResult {
        only(only(self.ask(&describe_configs(kind, name, &[key]).with_include_synonyms(true)).results).configs)
    }

    /// What is set on the topic itself, as sorted `key=value` lines.
    pub fn overrides(&self, topic: &str) -> Vec<String> {
        let configs = only(self.ask(&describe_configs(TOPIC, topic, &[])).results).configs;
        let own = configs.into_iter().filter(|config| config.config_source == FROM_TOPIC);
        sorted(own.map(|config| format!("{}={}", config.name, config.value.unwrap())))
    }

    pub fn change(&self, kind: i8, name: &str, changes: &[(i8, &str, &str)]) -> i16 {
        only(self.ask(&change_configs(kind, name, changes)).responses).error_code
    }
}
