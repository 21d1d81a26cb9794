//! Making an engine: on the stack, or on a store in this process.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use drover_aws::{Account, Deployment, SdkCloud, Table};
use drover_engine::{Engine, ledger::Ledger};
use drover_model::{
    Declaration, Home, Settings,
    ports::{Ports, Store, SystemClock},
};
use jiff::SignedDuration;

use crate::{EmbeddedStore, args::Global, local::Local};

pub struct Stack {
    pub engine: Engine,
    pub table: Table,
    pub caller: String,
}

impl Global {
    /// If no region is configured, and every manifest names its own, the first of those serves.
    pub async fn account(&self, declarations: &[Declaration]) -> Result<Account> {
        let regions: Option<Vec<_>> = declarations
            .iter()
            .map(|it| &it.manifest)
            .filter(|it| it.kind.is_in_aws())
            .map(|it| it.text("region"))
            .collect();
        let fallback = regions.and_then(|regions| regions.first().copied());
        Ok(Account::connect(self.profile.as_deref(), self.region.as_deref(), fallback).await?)
    }

    pub async fn stack(&self) -> Result<Stack> {
        let account = self.account(&[]).await?;
        let deployment = Deployment::find(&account, &self.stack).await?.with_context(|| {
            let hint = match self.default_state() {
                state if state.exists() => format!("; for what `drover run` manages, give --state {}", state.display()),
                _ => "; deploy it, or choose another with --stack".into(),
            };
            format!("there is no stack {} in {}{hint}", self.stack, account.scope)
        })?;
        let engine = Engine::new(deployment.settings(), deployment.ports(&account.config), drover_aws::seed());
        let table = deployment.table(&account.config);
        Ok(Stack { engine, table, caller: account.caller })
    }

    /// For giving orders: an engine on the embedded store if one is given, or else the stack's; and who is asking.
    pub async fn operator(&self, state: Option<PathBuf>) -> Result<(Engine, String)> {
        let Some(path) = state else { return self.stack().await.map(|stack| (stack.engine, stack.caller)) };
        ensure!(path.exists(), "there is no embedded store at {}", path.display());
        let account = self.account(&[]).await?;
        Ok((self.local_engine(&account, Arc::new(EmbeddedStore::open(&path)?), Home::Run, None).0, account.caller))
    }

    /// For reading: the embedded store if one is given, and otherwise the stack's.
    pub async fn ledger(&self, state: Option<&Path>) -> Result<Ledger> {
        match state {
            Some(path) => Ok(Ledger::new(Arc::new(EmbeddedStore::read(path)?), None, drover_aws::seed())),
            None => Ok(self.stack().await?.engine.ledger),
        }
    }

    pub fn default_state(&self) -> PathBuf {
        Path::new(".drover").join(format!("{}.redb", self.stack))
    }

    pub fn local_engine(
        &self,
        account: &Account,
        store: Arc<dyn Store>,
        home: Home,
        grace: Option<SignedDuration>,
    ) -> (Engine, Arc<Local>) {
        let settings = Settings { grace, ..Settings::new(&self.stack, home, account.scope.clone()) };
        let local = Arc::new(Local::default());
        let ports = Ports {
            cloud: Arc::new(SdkCloud::new(&account.config)),
            store,
            sources: local.clone(),
            queue: local.clone(),
            events: local.clone(),
            clock: Arc::new(SystemClock),
        };
        (Engine::new(settings, ports, drover_aws::seed()), local)
    }
}
