//! SSM takes no client token, so a command is found again by its comment.

use std::collections::BTreeMap;

use drover_model::{
    calls::LifecycleCall,
    facts::{Command, CommandStatus},
    ports::Result,
    reads::{CommandOutput, Commands},
};
use drover_spec::lifecycle::RunCommand;
use jiff::{SignedDuration, Timestamp};

use super::{Context, Turn, call, wait};
use crate::{lifecycle::Action, outcome::Stop};

/// With more commands than this under way, one listing for all is cheaper than one for each instance.
const MOST_LISTINGS: usize = 5;
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);
const LAST_LINES: usize = 10;
/// In seconds.
const SHORTEST_DELIVERY: i32 = 30;

/// When the first of a group's commands began, if there are enough to list them together.
#[derive(Clone, Copy)]
pub(in crate::lifecycle) struct CommandListing(Option<Timestamp>);

impl CommandListing {
    pub fn of<'a>(actions: impl Iterator<Item = &'a Action>) -> Self {
        let attempts = actions.filter(|it| it.verdict.is_none() && it.ended.is_none()).flat_map(|it| &it.step);
        let starts: Vec<_> =
            attempts.filter(|it| it.name == "runCommand" && it.sent.is_some()).map(|it| it.since).collect();
        Self(starts.iter().min().copied().filter(|_| starts.len() > MOST_LISTINGS))
    }
}

pub(super) fn turn(step: &RunCommand, context: &Context, action: &Action) -> Result<Turn, Stop> {
    let (comment, instance) = (format!("drover {}", action.token()), action.instance.clone());
    if let Some(attempt) = action.step.as_ref().filter(|it| it.sent.is_some()) {
        let query = match context.commands.0 {
            Some(first) => Commands { since: whole_second(first - CLOCK_SKEW), instance: None },
            None => Commands { since: whole_second(attempt.since - CLOCK_SKEW), instance: Some(instance.clone()) },
        };
        if let Some(command) = context.look.detail(query)?.iter().find(|command| command.comment == comment) {
            return outcome(command.clone(), context);
        } else if action.is_accepted() || action.is_in_doubt(context.now) {
            return Ok(wait("waiting for AWS to show the command"));
        }
    }
    if let Some(failure) = context.unless_running()? {
        return Ok(failure);
    }
    let (document, parameters) = match &step.document {
        Some(document) => (document.clone(), step.parameters.clone().unwrap_or_default()),
        None => {
            let allowed = context.post.procedure(action).map_or(0, |it| it.timeout().get().as_secs()).max(1);
            let script = script(step.commands.as_deref().unwrap_or_default(), variables(context, action));
            (
                "AWS-RunShellScript".into(),
                [("commands".into(), script), ("executionTimeout".into(), vec![allowed.to_string()])].into(),
            )
        }
    };
    // An agent that comes back after the action has ended mustn't find the command waiting.
    let left = action.deadline.map_or(0, |deadline| deadline.duration_since(context.now).as_secs());
    let seconds = left.try_into().unwrap_or(0).max(SHORTEST_DELIVERY);
    Ok(call(LifecycleCall::SendCommand { instance, document, parameters, comment, seconds }))
}

fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

fn outcome(Command { id, status, details, .. }: Command, context: &Context) -> Result<Turn, Stop> {
    Ok(match status {
        CommandStatus::Success => Turn::Done,
        CommandStatus::Failed | CommandStatus::TimedOut | CommandStatus::Cancelled => {
            // The failure counts even if its output can't be read.
            let output =
                match context.look.detail(CommandOutput { command: id.clone(), instance: context.instance.id.clone() })
                {
                    Err(Stop::At(_)) => None,
                    output => output?.as_deref(),
                };
            let lines: Vec<_> = output.unwrap_or_default().lines().filter(|line| !line.trim().is_empty()).collect();
            let last = lines[lines.len().saturating_sub(LAST_LINES)..].iter().map(|line| format!("\n{line:.200}"));
            let cause = if details.is_empty() { status.to_string() } else { details };
            Turn::Failed(format!("the command {id} ended as {cause}{}", last.collect::<String>()))
        }
        CommandStatus::Other(_) => wait(format!("the command {id} is {status}")),
    })
}

fn variables(context: &Context, action: &Action) -> BTreeMap<String, String> {
    let trigger = action.trigger().map(|it| it.to_string()).unwrap_or_default();
    let own = [
        ("INSTANCE_ID", &action.instance),
        ("GROUP", &context.post.name),
        ("ZONE", &context.instance.zone),
        ("TRIGGER", &trigger),
    ];
    let name = |text: &str| text.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let claimed = action.claimed.iter().map(|(noun, id)| (format!("{}_ID", name(noun)), id));
    let pairs = action.pairs.iter().map(|(key, value)| (format!("TAG_{}", name(key)), value));
    own.into_iter()
        .map(|(name, value)| (name.into(), value))
        .chain(claimed)
        .chain(pairs)
        .map(|(name, value)| (format!("DROVER_{name}"), value.clone()))
        .collect()
}

/// The variables go after a line that names the interpreter, and only if that is a shell.
fn script(commands: &[String], variables: BTreeMap<String, String>) -> Vec<String> {
    let text = commands.join("\n");
    let (interpreter, rest) = text
        .split_once('\n')
        .filter(|_| text.starts_with("#!"))
        .map_or((None, &*text), |(line, rest)| (Some(line), rest));
    let is_shell = interpreter.is_none_or(|line| line.split_whitespace().any(|word| word.ends_with("sh")));
    let exports = variables.iter().filter(|_| is_shell).map(|(name, value)| format!("export {name}={}", quoted(value)));
    interpreter.map(Into::into).into_iter().chain(exports).chain([rest.into()]).collect()
}

/// Quotes alone wouldn't do: SSM fills in `{{ssm:…}}` before any shell sees the text.
fn quoted(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte)) {
        return format!("'{text}'");
    }
    format!("\"$(printf '{}')\"", text.bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}
