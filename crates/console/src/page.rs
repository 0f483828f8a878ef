//! The web console's files, which are inside the binary.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;

/// The page loads only its own files, and no string can become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// Gives each file's address, type and text.
macro_rules! files {
    ($($media_type:literal: $($path:literal)*;)*) => {
        [$($((concat!("/", $path), concat!($media_type, "; charset=utf-8"), include_str!(concat!("../web/", $path))),)*)*]
    };
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let files = files! {
        "text/html": "index.html";
        "image/svg+xml": "icon.svg";
        "text/css": "styles/base.css" "styles/group.css" "styles/time.css" "styles/widgets.css";
        "text/javascript":
            "main.js"
            "lib/api.js" "lib/dom.js" "lib/format.js" "lib/poller.js" "lib/route.js"
            "pages/group.js" "pages/groups.js" "pages/nodes.js" "pages/topic.js" "pages/topics.js"
            "group/account.js" "group/filter.js" "group/findings.js" "group/history.js" "group/lag.js" "group/map.js"
            "group/members.js" "group/offsets.js" "group/roster.js" "group/timeline.js"
            "widgets/controls.js" "widgets/parts.js" "widgets/shell.js" "widgets/table.js";
    };
    files.into_iter().fold(Router::new(), |router, (path, media_type, text)| {
        // A browser must not mix the modules of two versions after an upgrade.
        let headers = [(CONTENT_TYPE, media_type), (CACHE_CONTROL, "no-cache"), (CONTENT_SECURITY_POLICY, POLICY)];
        router.route(path.trim_end_matches("index.html"), get(async move || (headers, text)))
    })
}
