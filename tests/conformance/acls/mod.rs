//! ACLs. These run on the broker at `KOHORT_TEST_ACL_BOOTSTRAP` if there is one, since it needs settings of its own.

mod admin;
mod groups;
mod rules;
mod table;
mod topics;
