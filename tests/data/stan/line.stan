data { int J; vector[J] y; vector[J] s; }
parameters { real mu; array[1] real<lower=0> scale; }
model { mu ~ normal(0,10); scale ~ lognormal(0,0.5); y ~ normal(mu, s*scale[1]); }
