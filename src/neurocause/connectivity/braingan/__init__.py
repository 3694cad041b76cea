"""Brain GAN: one gated generator per region, and a discriminator that they share."""
