"""Methods that plan with a model, given or learnt."""
