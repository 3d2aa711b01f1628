"""The frozen values that the other packages pass around, and the errors."""
