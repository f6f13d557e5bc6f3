from tui_rl.cli import main

main()
