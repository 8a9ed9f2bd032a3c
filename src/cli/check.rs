//! The commands that explore a model: a check, `cost` and `graph`.

use std::{path::Path, time::Instant};

use super::{
    args::{CheckArgs, ClusterArgs, OutputArgs, ScopeArgs},
    exit::Exit,
    names,
    output::present,
    terminal,
};
use crate::{Check, Costs, Error, Options, report};

/// Without a `model`, it is that of the checkpoint.
pub fn check(
    model: Option<&str>,
    args: &CheckArgs,
    cluster: &ClusterArgs,
    output: &OutputArgs,
) -> Result<Exit, Error> {
    let here = Path::new("");
    let options = args.options(here)?;
    let model = match model {
        Some(name) => names::model(name, here)?,
        None => Check::saved_model(
            options.resume.as_ref().expect("clap requires one of the two"),
            &options.limits,
        )?,
    };
    if cluster.are_given() {
        #[cfg(feature = "cluster")]
        return super::cluster::check(model, options, cluster, output);
        #[cfg(not(feature = "cluster"))]
        return Err(Error::options(
            "this build cannot run as a cluster; build it with `cargo install --path . --features cluster`",
        ));
    }
    present(terminal::with_progress(Check::model(model).with(options), Check::run)?, output)
}

pub fn cost(names: &[String], scope: &ScopeArgs, json: bool) -> Result<Exit, Error> {
    let (here, started) = (Path::new(""), Instant::now());
    let options = scope.options(here)?;
    let models: Vec<_> =
        names.iter().map(|name| names::model(name, here)).collect::<Result<_, _>>()?;
    let (mut costs, mut exit) = (Vec::<Costs>::new(), Exit::Holds);
    for (index, model) in models.iter().enumerate() {
        terminal::warn(model);
        // The time limit is for the whole table. A slow model leaves a little for those after it.
        let left = options.limits.time.map(|limit| limit.saturating_sub(started.elapsed()));
        let mut own: Options = options.clone();
        own.limits.time =
            left.map(|left| if index + 1 < models.len() { left / 10 * 9 } else { left });
        match terminal::with_progress(Check::model(model.clone()).with(own), Check::costs) {
            Ok(measured) => costs.push(measured),
            // The other rows of the table are still worth having.
            Err(Error::Unfinished(cause)) => {
                terminal::complain(&Error::Unfinished(format!(
                    "{cause}, so {} has no figures",
                    model.name()
                )));
                exit = Exit::Inconclusive;
            }
            Err(error) => return Err(error),
        }
    }
    match &costs[..] {
        [] => Ok(()),
        [one] if json && models.len() == 1 => terminal::print_json(one),
        _ if json => terminal::print_json(&costs),
        _ => terminal::print(report::cost_table(&costs)),
    }?;
    Ok(exit)
}

pub fn graph(model: &str, scope: &ScopeArgs) -> Result<Exit, Error> {
    let here = Path::new("");
    let model = names::model(model, here)?;
    terminal::warn(&model);
    let graph =
        terminal::with_progress(Check::model(model).with(scope.options(here)?), Check::graph)?;
    terminal::print(report::dot(&graph)).map(|()| Exit::Holds)
}
