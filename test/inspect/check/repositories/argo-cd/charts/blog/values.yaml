kind: HTTPRoute
host: blog.example.com
