"""From pulses to the emitters that sent them."""
