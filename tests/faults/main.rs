//! A cluster of real processes, under real clients, through every kind of fault.

mod atomicity;
mod bare;
mod catch_up;
mod clients;
mod failover;
mod fencing;
mod forger;
mod founding;
mod history;
// Only Linux names its boots.
#[cfg(target_os = "linux")]
mod loss;
mod made_up_histories;
mod member;
mod outages;
mod planted;
mod replicas;
mod rig;
mod seeded;
mod trial;
