name: plantvillage
