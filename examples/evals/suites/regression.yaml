name: regression
description: The daily gate
evals: [starter]
