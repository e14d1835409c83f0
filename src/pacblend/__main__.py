import sys

from pacblend._cli import main

sys.exit(main())
