from chaos.command import main

main()
