def test_smoke(anonymous, viewer, analyst):
    assert anonymous.get("/api/openapi.json").status_code == 401
    assert "content-security-policy" in anonymous.get("/").headers
    assert viewer.get("/api/openapi.json").status_code == 200
    assert viewer.post("/api/x").status_code == 403
    assert analyst.post("/api/x").status_code == 404
