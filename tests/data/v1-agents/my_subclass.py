from tui_rl import DQN


class Same(DQN):
    pass
