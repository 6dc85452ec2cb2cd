//! The `kubelet-access` command.

mod audit_log;
mod baseline;
mod completions;
mod connect;
mod escape;
mod exceptions;
mod explain;
mod fix;
mod fleet;
mod forward;
mod gaps;
mod grant;
mod holdings;
mod input;
mod interrupt;
mod kubelets;
mod outcome;
mod output;
mod plan;
mod plugin;
mod printed;
mod progress;
mod reading;
mod register;
mod restore;
mod review;
mod run;
mod scan;
mod stored;
mod survey;
mod usage;
mod who_can;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Finds the Kubernetes RBAC grants that open a shell through the kubelet.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 clean, 1 violations, 2 could not do the job.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Report who can reach the kubelet, in manifests or in a cluster
    Scan(scan::Args),
    /// Say what to do about each violation, easiest first
    Plan(plan::Args),
    /// Say why a role has its verdict, and what to do about it
    Explain(explain::Args),
    /// List who can exec through the kubelet, or use one of its subresources
    WhoCan(who_can::Args),
    /// List who holds exec and why, for an auditor
    Register(register::Args),
    /// Narrow nodes/proxy in manifests, and show the change
    Fix(fix::Args),
    /// Check that each kubelet goes by RBAC at all, and can be dialled directly
    Kubelets(kubelets::Args),
    /// Give somebody a role for a time, with an exception that says why
    Grant(grant::Args),
    /// Undo the narrowing of a role, and pause narrowing for it
    Restore(restore::Args),
    /// Show what each subject really calls, from audit logs
    Usage(usage::Args),
    /// Send the kubelet's part of an audit log to the operator
    Forward(forward::Args),
    /// Run the operator, in a pod or against the current kubeconfig
    Run(run::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

fn main() -> ExitCode {
    outcome::exit_code(match Cli::parse_from(plugin::arguments()).command {
        Command::Scan(args) => scan::main(args),
        Command::Plan(args) => plan::main(args),
        Command::Explain(args) => explain::main(args),
        Command::WhoCan(args) => who_can::main(args),
        Command::Register(args) => register::main(args),
        Command::Grant(args) => grant::main(args),
        Command::Fix(args) => fix::main(args),
        Command::Kubelets(args) => kubelets::main(args),
        Command::Restore(args) => restore::main(args),
        Command::Usage(args) => usage::main(args),
        Command::Forward(args) => forward::main(args),
        Command::Run(args) => run::main(args),
        Command::Completions(args) => completions::main(args, Cli::command()),
    })
}
