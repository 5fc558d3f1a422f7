from egoscout_training.cli import main

main()
