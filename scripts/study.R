# A coverage study and a batch fit, as data frames. See docs/r.md.
#   RETICULATE_PYTHON=.venv/bin/python Rscript scripts/study.R

# Arrays cross as lists, since an older reticulate (such as 1.28) cannot convert those of NumPy 2.
fm <- reticulate::import("fastmle", convert = FALSE)
as_rows <- function(matrix) lapply(seq_len(nrow(matrix)), function(row) matrix[row, ])
as_vector <- function(array) unlist(reticulate::py_to_r(array$tolist()))

records_frame <- function(records) {
  records <- reticulate::py_to_r(records)
  column <- function(key) unlist(lapply(records, function(row) if (is.null(row[[key]])) NA else row[[key]]))
  data.frame(sapply(names(records[[1]]), column, simplify = FALSE), check.names = FALSE)
}

study <- fm$simulate(
  fm$weibull(shape = c(0.8, 2), scale = 1),
  n = c(10, 30), reps = 1e5, rng = 1, targets = "shape", intervals = c("wald", "lr")
)
coverage <- records_frame(study$records())
print(coverage[c("true_shape", "n", "method", "bias", "coverage", "coverage_mcse")], digits = 3)

set.seed(1)
lifetimes <- replicate(1000, rweibull(40, shape = 2, scale = 1))
time <- pmin(lifetimes, 1.2)
event <- lifetimes <= 1.2

# replicate() puts a sample in each column, hence axis = 0. Surv() marks events, and fastmle marks the rest.
fit <- fm$fit(fm$weibull, as_rows(time), censored = as_rows(!event), axis = 0)
print(fit)
limits <- fit$confidence_interval("shape", method = "lr")
fits <- data.frame(
  shape = as_vector(fit$estimate["shape"]), se = as_vector(fit$se["shape"]),
  low = as_vector(limits[0]), high = as_vector(limits[1])
)
print(head(fits), digits = 3)
cat("coverage of shape:", mean(fits$low <= 2 & 2 <= fits$high), "\n")
