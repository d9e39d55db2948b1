"""Files at URLs: who may be asked, how, and what this process knows of them."""
