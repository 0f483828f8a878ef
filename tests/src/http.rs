//! Reading a broker's HTTP side.

use serde::de::DeserializeOwned;

/// It goes through no proxy, and takes any status for an answer.
pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

/// The status and the body.
pub fn get(url: &str, headers: &[(&str, &str)]) -> (u16, String) {
    let request = headers.iter().fold(agent().get(url), |request, (name, value)| request.header(*name, *value));
    let mut reply = request.call().unwrap();
    (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
}

/// What a path under `/api/v1` gives, unless it fails.
pub fn view<T: DeserializeOwned>(url: &str, path: &str) -> Option<T> {
    let (status, body) = get(&format!("{url}/api/v1/{path}"), &[]);
    (status == 200).then(|| serde_json::from_str(&body).unwrap())
}

/// The sum of the metrics' samples whose lines begin so.
pub fn sum(metrics: &str, start: &str) -> f64 {
    let lines = metrics.lines().filter(|line| line.starts_with(start));
    lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
}
