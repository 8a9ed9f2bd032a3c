//! Vacuity: why a property could not have failed, or a fault could not strike.

use indexmap::IndexMap;

use super::{setup::Setup, stages::Evidence};
use crate::{
    analysis::Activity,
    property::Property,
    protocol::Rounds,
    system::{Fault, Step},
};

/// Why a property is not exercised, after a complete search.
pub fn could_not_fail(setup: &Setup, evidence: &Evidence, property: Property) -> Option<String> {
    let (activity, max_wait) = (&evidence.coverage.activity, setup.scope.max_wait);
    Some(match (property, setup.scope.rounds) {
        _ if !property.is_about_the_lock() => return None,
        (_, Rounds::Finite(0)) => "no node ever requests; it takes `--rounds 1` or more".to_owned(),
        _ if activity.requesters.is_empty() && activity.cut.contains(&Step::Request) => {
            "a `bound` cuts every request".to_owned()
        }
        _ if activity.requesters.is_empty() => {
            "no node ever requests; look at `request when` and the number of nodes".to_owned()
        }
        (Property::MutualExclusion, _) if activity.entrants.len() < 2 => {
            too_few_entrants(setup, activity)
        }
        (Property::BoundedWait, _) if setup.rounds_keep_the_bound() => {
            format!("it takes `--rounds {}` or more", max_wait + 1)
        }
        (Property::BoundedWait, _) if evidence.is_overtaken_only_when_busy(max_wait) => {
            "a waiter enters or withdraws before the network is quiet, so no overtaking counts"
                .to_owned()
        }
        (Property::StarvationFreedom, Rounds::Finite(_)) => {
            let cure = match &evidence.obstacle_to_endless_rounds {
                Some(obstacle) => format!("endless rounds, in which {obstacle}"),
                None if setup.fell_back.is_some() => "endless rounds".to_owned(),
                None => "`--rounds forever`".to_owned(),
            };
            format!("livelock is ruled out, but starvation by overtaking is not; it takes {cure}")
        }
        (Property::Availability, _) if !activity.withdraws => "no node ever withdraws".to_owned(),
        _ => return None,
    })
}

fn too_few_entrants(setup: &Setup, activity: &Activity) -> String {
    let who = activity.entrants.first().map_or("no node ever enters".to_owned(), |&node| {
        format!("only {} ever enters", setup.scope.roles.name(node))
    });
    let cause = if setup.scope.nodes == 1 {
        "it takes two nodes"
    } else if !activity.cut.is_empty() {
        "a `bound` cuts steps that might let others in"
    } else if activity.requesters.len() < 2 {
        "look at `request when` and the number of nodes"
    } else {
        "look at `enter when`"
    };
    format!("{who}; {cause}")
}

/// Each kind of fault that the scope allows and that never strikes, with the reason.
pub fn faults_that_never_strike(setup: &Setup, activity: &Activity) -> IndexMap<String, String> {
    let reason = |fault: Fault| match fault {
        Fault::Loss | Fault::Duplicate if !activity.sends => "no message is ever sent".to_owned(),
        Fault::Loss | Fault::Duplicate => "every message that can arrive is `reliable`".to_owned(),
        Fault::Drift | Fault::Jump if !activity.starts_timers => {
            "no timer is ever started".to_owned()
        }
        _ if activity.cut.iter().any(|step| step.fault() == Some(fault)) => {
            format!("a `bound` cuts every {}", fault.name())
        }
        _ if setup.source.text.is_none() => {
            format!("the guard of a {} is never true", fault.name())
        }
        _ => format!("`{} when` is never true", fault.name()),
    };
    let asked_for = Fault::ALL.into_iter().filter(|&fault| setup.scope.has(fault));
    let unstruck = asked_for.filter(|fault| !activity.faults.contains(fault));
    unstruck.map(|fault| (fault.name().to_owned(), reason(fault))).collect()
}
