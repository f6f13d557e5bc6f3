"""Sizes past which input is refused. docs/files.md lists them for users."""

CONFIGURATIONS = 20_000
TRIALS = 5_000_000
FULLY_RECORDED_TRIALS = 1_000_000  # a run of more keeps only the series that are scored
IMPORTED_TRIALS = 1_000_000
ROWS = 50_000_000  # of results, over all of a run's trials; more episodes are binned
METRICS = 256
INFO_METRICS = 200  # those of them that come from an env's `info`
EPISODES = STEPS = 10**12  # in one trial
CHANGES = 10_000  # in a timeline
CUTS = 100  # places where a trial's rows end for its scores' sake: two for each budget it has had
SEED = 2**32 - 1
JOBS = ENVS = 1024
AUTO_SEEDS, AUTO_CONFIGURATIONS = 200, 10  # with --seeds auto, on each env

EPISODE_STEPS = 50_000_000
ENDLESS_EPISODE_STEPS = 100_000  # the time limit given to an env that has none
CONTINUING_EVALUATION_STEPS = 1000  # what stands for an episode when such a task is evaluated
REPLAYED_STEPS = 500  # how much of an episode a replay keeps
FINITE_STATES = 1_000_000
FINITE_ACTIONS = 4096
HEAD_VALUES = 65_536  # over all the entries of a MultiDiscrete action
BASIS_FEATURES = 100_000  # polynomial or Fourier ones
BATCH_FEATURES = 1024  # a batch method solves a system of this size after each episode
LISTED_FEATURES = 10_000_000  # the active features of every state of a finite env
LAYERS = 8
LAYER_WIDTH = 4096
WEIGHTS = 20_000_000  # between the hidden layers of one network
ARRAY_BYTES = 2**31  # any one buffer of an agent
FRAME_BYTES = 2**33  # but for the pictures of a replay buffer

RUN_FILE_BYTES = 2**32
STUDY_FILE_BYTES = 2**23
FILE_NESTING = 32
VALUE_NESTING = 8  # of one setting, so that the file that holds it can always be read
NAME_LENGTH = 200
NOTES_LENGTH = 10_000


def nested_beyond(depth: int, value: object) -> bool:
    level = [value]
    for _ in range(depth + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return False
        level = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
    return True
