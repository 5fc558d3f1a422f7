from egoscout.cli import main

main()
