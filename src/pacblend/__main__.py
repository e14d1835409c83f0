from pacblend._cli import console

console()
