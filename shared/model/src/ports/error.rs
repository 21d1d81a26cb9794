//! The error of every port but the cloud, and of the workers that use them.

/// The work is tried again when its message is delivered again.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{doing}: {cause}")]
    Failed { doing: String, cause: String },
    #[error("someone else changed the stored item first")]
    Conflict,
    /// A source can't be read, and asking again won't help until a person acts.
    #[error("this can't be read: {0}")]
    SourceUnreadable(String),
    /// A stored item can't be decoded. Only its own resource is affected.
    #[error("reading the stored {item}: {cause}")]
    Undecodable { item: String, cause: String },
    /// An operator's command makes no sense as things stand.
    #[error("{0}")]
    Refused(String),
    #[error("out of time")]
    OutOfTime,
}

impl Error {
    pub fn failed(doing: impl Into<String>, cause: impl ToString) -> Self {
        Self::Failed { doing: doing.into(), cause: cause.to_string() }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
