from egoscout_export.cli import main

main()
