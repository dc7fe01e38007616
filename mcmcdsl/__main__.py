from mcmcdsl.cli.main import main

main()
