//! The command line, on files.
#![cfg(test)]

mod browser;
mod chromium;
mod code_scanning;
mod confinement;
mod connect;
mod deployers;
mod evidence;
mod fix;
mod fleet;
mod formats;
mod forward;
mod gaps;
mod gates;
mod kubelets;
mod nested;
mod openreports;
mod overlays;
mod partial_knowledge;
mod plan;
mod queries;
mod reconfigure;
mod register;
mod rendering;
mod repositories;
mod restructure;
mod saving;
mod scan;
mod secrets;
mod support;
mod usage;
