//! A tool's write route: its `commit`, or the only one that an undisturbed run of it takes.

use super::jobs::Seen;
use super::tool::{Gap, Tool};

fn taken_by(jobs: &[Seen]) -> Vec<String> {
    let mut routes = Vec::new();
    for route in jobs
        .iter()
        .filter(|job| !job.was_redirected())
        .filter_map(|job| job.route.clone())
    {
        if !routes.contains(&route) {
            routes.push(route);
        }
    }
    routes
}

/// Whether the tool ran its whole course, and so took its write route, if it has one.
fn ran_its_course(tool: &Tool, jobs: &[Seen]) -> bool {
    let last_request = jobs.iter().rfind(|job| job.route.is_some());
    let was_refused = last_request.is_some_and(|job| !job.has_committed());
    let took_one_route = taken_by(jobs).len() == 1;
    tool.is_undisturbed() && (was_refused || !tool.said_not_done())
        || tool.said_done() && took_one_route
}

pub(super) fn learnt(tool: &Tool, jobs: &[Seen]) -> Option<Vec<String>> {
    let known = tool.learnt.routes.clone();
    known.or_else(|| ran_its_course(tool, jobs).then(|| taken_by(jobs)))
}

/// `None` for a tool that commits by no request.
pub(super) fn write_route(tool: &Tool, jobs: &[Seen]) -> Result<Option<String>, Gap> {
    if let Some(mut routes) = learnt(tool, jobs) {
        return match routes.len() {
            0 | 1 => Ok(routes.pop()),
            _ => Err(Gap::Doubt(choice(tool, &routes))),
        };
    }
    let mut routes = taken_by(jobs);
    let mut requests = jobs.iter().filter(|job| job.route.is_some());
    if requests.all(Seen::came_to_nothing) {
        Ok(routes.pop())
    } else if tool.is_undisturbed() {
        Err(Gap::Doubt(choice(tool, &routes)))
    } else {
        Err(Gap::Unlearnt(choice(tool, &routes)))
    }
}

fn choice(tool: &Tool, routes: &[String]) -> String {
    let lines = Vec::from_iter(routes.iter().map(|route| format!("`commit = \"{route}\"`")));
    format!(
        "we cannot tell by which request `{}` commits. Give its [[tool]] in stoptest.toml {}, or add `records`",
        tool.name,
        lines.join(" or ")
    )
}
