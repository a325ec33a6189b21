"""The exact curve's recursion, one step and one degree at a time."""


def plain_recursion(eigenvalues, traces, energies, problem):
    """Give each degree's mean squared error after the problem's steps."""
    sampling = 0 if problem.batch_size is None else 1 / problem.batch_size
    for rate in problem.step_sizes.rates(0, problem.steps):
        pull = rate * eigenvalues
        gathered = sampling * pull * rate * traces * (energies.sum() + problem.noise**2)
        energies = (1 - 2 * pull + (1 - sampling) * pull**2) * energies + gathered
    return energies
