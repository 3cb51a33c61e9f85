"""One module a recipe. Each has `PRESETS`, and `train(cases, preset, job)`."""
