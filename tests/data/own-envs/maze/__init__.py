import gymnasium

gymnasium.register("maze/Walk-v0", "maze.envs.walk:Walk", max_episode_steps=20)
