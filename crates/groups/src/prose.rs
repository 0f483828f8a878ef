//! What findings, events and messages have in common.

/// `a, b and c`, or past `max` items `a, b and 3 more`.
pub(crate) fn list<T>(mut items: impl Iterator<Item = T>, max: usize, show: impl Fn(T) -> String) -> String {
    let mut shown: Vec<_> = items.by_ref().take(max).map(show).collect();
    let more = items.count();
    shown.extend((more > 0).then(|| format!("{more} more")));
    match shown.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => shown.concat(),
    }
}

#[test]
fn a_list_is_cut_short() {
    let lists = [0, 1, 2, 3, 5].map(|count| list(1..=count, 3, |item: i32| item.to_string()));
    assert_eq!(lists, ["", "1", "1 and 2", "1, 2 and 3", "1, 2, 3 and 2 more"]);
}
