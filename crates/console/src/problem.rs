//! How a request fails: with a status, and a sentence in JSON.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use kohort_views::NoView;

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    /// What went wrong, for people.
    error: String,
}

impl Problem {
    pub fn new(status: StatusCode, error: impl ToString) -> Self {
        Self { status, error: error.to_string() }
    }

    pub fn bad_request(error: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }
}

impl From<NoView> for Problem {
    fn from(why: NoView) -> Self {
        let status = match why {
            NoView::BadQuery(_) => StatusCode::BAD_REQUEST,
            NoView::Denied(_) => StatusCode::FORBIDDEN,
            NoView::NotFound(_) => StatusCode::NOT_FOUND,
            NoView::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, why)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
