"""The populations. Adding one is a new module and a line here."""

KINDS = {
    "entry_exit": "mixexp.experiments.populations.entry_exit:EntryExit",
    "table": "mixexp.experiments.populations.table:Table",
    "latent_mixture": "mixexp.experiments.populations.latent_mixture:LatentMixture",
    "bumps": "mixexp.experiments.populations.bumps:Bumps",
    "sine": "mixexp.experiments.populations.sine:Sine",
    "two_regimes": "mixexp.experiments.populations.two_regimes:TwoRegimes",
}
