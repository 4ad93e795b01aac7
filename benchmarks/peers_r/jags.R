# Rscript jags.R SAMPLE CELLS OUT ITERATIONS: the paper's mixture at m = 15 in JAGS, and its estimate at the
# cells. Prints the CPU-seconds of the iterations.
suppressMessages(library(rjags))
arguments <- commandArgs(TRUE)
y <- as.matrix(read.csv(arguments[1]))
cells <- as.matrix(read.csv(arguments[2]))
iterations <- as.integer(arguments[4])
top <- apply(cells, 2, max)
ends <- function(codes) {
  last <- matrix(top, nrow(codes), ncol(codes), byrow = TRUE)
  list(low = ifelse(codes == 0, -1e6, codes - 0.5), high = ifelse(codes == last, 1e6, codes + 0.5))
}
mode <- 1 / apply(y, 2, sd)
shape <- ((mode + sqrt(mode^2 + 4)) / 2)^2
model <- "model {
  alpha ~ ddirch(rep(1, m))
  for (j in 1:d) {
    root_h[j] ~ dgamma(shape[j], rate[j])
    for (k in 1:m) {
      nu[k, j] ~ dgamma(2.618034, 1.618034)
      mu[k, j] ~ dnorm(centre[j], precision[j] * nu[k, j])
      tau[k, j] <- root_h[j]^2 * nu[k, j]
    }
  }
  for (i in 1:n) {
    s[i] ~ dcat(alpha)
    for (j in 1:d) {
      latent[i, j] ~ dnorm(mu[s[i], j], tau[s[i], j])
      inside[i, j] ~ dinterval(latent[i, j], bounds[i, j, ])
    }
  }
}"
data <- list(
  n = nrow(y), d = ncol(y), m = 15, inside = 1 + 0 * y, bounds = simplify2array(ends(y)), centre = colMeans(y),
  precision = mode^2, shape = shape, rate = (shape - 1) / mode
)
start <- list(
  latent = y, s = ceiling(15 * rank(y[, 1], ties.method = "first") / nrow(y)),
  .RNG.name = "base::Mersenne-Twister", .RNG.seed = 1
)
chain <- jags.model(textConnection(model), data, start, n.adapt = 0, quiet = TRUE)
seconds <- system.time({
  adapt(chain, iterations / 10, end.adaptation = TRUE, progress.bar = "none")
  draws <- jags.samples(chain, c("alpha", "mu", "tau"), 0.9 * iterations, thin = 0.9 * iterations / 200, progress.bar = "none")
})
at <- ends(cells)
estimate <- 0
for (draw in 1:200) for (k in 1:15) {
  prob <- draws$alpha[k, draw, 1] / 200
  for (j in seq_len(ncol(y))) {
    cdf <- function(x) pnorm(x[, j], draws$mu[k, j, draw, 1], draws$tau[k, j, draw, 1]^-0.5)
    prob <- prob * (cdf(at$high) - cdf(at$low))
  }
  estimate <- estimate + prob
}
write(estimate, arguments[3], ncolumns = 1)
cat(seconds[["user.self"]] + seconds[["sys.self"]])
