//! Turns what was built into a finished module: folds constants, sweeps dead code, closes regions.

mod closure;
mod misfolding;
mod patterns;
mod sweep;

use super::{Builder, Region, State, ValueId};
use crate::hlo::{Alias, Module, Shape};
use crate::{Result, ensure};

/// How much is computed at compile time, beyond what shapes need.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Fold {
    /// Only what an op needs
    None,
    /// Also whatever makes the module smaller without reading weights
    #[default]
    Small,
    /// All that can be computed
    All,
}

impl Builder {
    /// Ends the module, whose entry returns a tuple of `results`.
    pub fn finish(self, results: &[ValueId], fold: Fold) -> Result<Module> {
        let root = self.tuple(&self.export(results)?)?;
        let entry = std::mem::replace(&mut self.state.borrow_mut().open[0], Region::entry());
        self.close(entry, root);

        let State { module, homes, dependence, effects, .. } = self.state.into_inner();
        let survivors = sweep::sweep(&module, &dependence, &effects, self.folder.into_inner(), fold);
        let module = closure::convert(module, &homes, survivors);
        module.aliases().iter().try_for_each(|alias| check_alias(&module, alias))?;
        Ok(module)
    }
}

fn check_alias(module: &Module, alias: &Alias) -> Result<()> {
    let entry = &module[module.entry()];
    let parameter = entry.parameters.get(alias.parameter).map(|&id| module.shape_of(id));
    let source = alias.member.map_or(parameter, |member| parameter?.members().get(member));
    let result = module.shape_of(entry.root).members().get(alias.result);
    ensure!(matches!(source, Some(Shape::Array(_))) && source == result, "{alias:?} joins values of different shapes");
    Ok(())
}
