//! Each test gets a cluster of its own.

mod audit;
mod authorizer;
mod cli;
mod events;
mod exposure;
mod faults;
mod guard;
mod kubelet;
mod lifecycle;
mod narrowing;
mod operating;
mod pod;
mod policies;
mod probation;
mod reports;
mod restraint;
mod shim;
mod usage;
